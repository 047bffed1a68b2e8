local fs, test, text = require("warrant.fs"), require("warrant.test"), require("warrant.text")

test.case("files are written, listed and removed", function()
  fs.write("tree/b/two.txt", "2")
  fs.append("tree/a.txt", "ab")
  fs.append("tree/a.txt", "c")
  test.equal(fs.list("tree"), { "tree/a.txt", "tree/b" })
  test.equal(fs.walk("tree"), { "tree/a.txt", "tree/b/two.txt" })
  test.equal(fs.digest("tree/a.txt"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")
  test.equal(text.digest("abc"), fs.digest("tree/a.txt"))
  test.raises("cannot remove tree: Directory not empty", fs.remove, "tree")
  fs.remove("tree", { recursive = true })
  test.equal(fs.exists("tree"), false)
end)

test.case("a walk passes circles, lists broken links, and can skip what is hidden", function()
  fs.write(".top/.git/config", "")
  fs.write(".top/sub/a.txt", "")
  assert(os.execute("cd .top && ln -s .. sub/up && ln -s gone broken && ln -s gone .lock"))
  test.equal(fs.walk(".top"), { ".top/.git/config", ".top/.lock", ".top/broken", ".top/sub/a.txt" })
  test.equal(fs.walk(".top", { skip_hidden = true }), { ".top/broken", ".top/sub/a.txt" })
  test.raises("cannot list absent: No such file", fs.walk, "absent")
  fs.remove(".top", { recursive = true })
end)

test.case("paths come apart", function()
  local path = fs.join("a", "b", "c.tar.gz")
  test.equal({ fs.parent(path), fs.name(path), fs.stem(path) }, { "a/b", "c.tar.gz", "c.tar" })
end)

test.case("a safe name stays in its folder and stays distinct", function()
  test.equal(fs.safe_name("paper-1_é.json"), "paper-1_é.json")
  local seen = {}
  for _, unsafe in ipairs({ "../../x", "a/b", "a b", "..", "", "-rf", ("é"):rep(500), "a\0b" }) do
    local name = fs.safe_name(unsafe)
    assert(not name:find("[/%z]") and not name:find("^[.-]") and #name < 200 and not seen[name], name)
    seen[name] = true
  end
end)

test.case("the workspace's file wins over a shipped sample", function()
  assert(fs.read("data/claims/verdicts.jsonl"):find("SUPPORT"))
  test.equal(fs.exists("data/claims/verdicts.jsonl"), false)
  test.raises("cannot read", require("warrant.jsonl").read, "data/claims/verdicts.jsonl", { resume = true })
  fs.write("data/claims/verdicts.jsonl", "mine")
  test.equal(fs.read("data/claims/verdicts.jsonl"), "mine")
  fs.remove("data/claims/verdicts.jsonl")
end)
