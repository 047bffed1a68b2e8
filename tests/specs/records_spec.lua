local fs, json, jsonl = require("warrant.fs"), require("warrant.json"), require("warrant.jsonl")
local intake, records, test = require("warrant.intake"), require("warrant.records"), require("warrant.test")

local function read(name, content, options)
  fs.write(name, content)
  local rows = {}
  for row in records.rows(name, options) do
    rows[#rows + 1] = row
  end
  return rows
end

---As JSON, which tells 1 from "1". An absent value is null.
local function column(rows, name)
  local values = {}
  for position, row in ipairs(rows) do
    values[position] = row[name] == nil and json.null or row[name]
  end
  return json.encode(values)
end

local function sheet_of(name, cells)
  return ("n;%s\n1;%s\n"):format(name, table.concat(cells, "\n1;"))
end

test.case("a field is found by either spelling, and is there once", function()
  for name, content in pairs({
    ["a.jsonl"] = '{"goldLabel": "B", "Doc ID": "7"}\n',
    ["a.json"] = '[{"goldLabel": "B", "Doc ID": "7"}]',
    ["a.tsv"] = "goldLabel\tDoc ID\nB\t7\n",
  }) do
    local row = read(name, content)[1]
    test.equal({ row.goldLabel, row.goldlabel, row["Doc ID"], row.doc_id, row.other }, { "B", "B", "7", "7" })
    row.goldLabel, row.myNote = "C", "x"
    test.equal(json.encode(json.object(row)), '{"doc_id":"7","goldlabel":"C","myNote":"x"}')
    records.write("out.csv", { row }, { columns = { "Doc ID", "goldLabel" } })
    test.equal(fs.read("out.csv"), "Doc ID,goldLabel\n7,C\n")
  end
end)

test.case("a name in camel case finds a header of several words", function()
  for _, header in ipairs({ "Answer Key", "answer_key", "answerKey" }) do
    local row = read("a.csv", header .. ",n\n2,5\n")[1]
    test.equal(row.answerKey, 2)
    row.answerKey = 3
    test.equal(json.encode(row), json.encode({ [records.field_name(header)] = 3, n = 5 }))
    test.equal(read("a.csv", header .. ",n\n2,5\n", { text = { "answerKey" } })[1].answerKey, "2")
  end
end)

test.case("fields that differ only in spelling are told apart", function()
  for name, content in pairs({ ["a.csv"] = "N,n\n9,2\n,3\n", ["a.jsonl"] = '{"N": 9, "n": 2}\n{"n": 3}\n' }) do
    local rows = read(name, content)
    test.equal({ column(rows, "N"), column(rows, "n") }, { "[9,null]", "[2,3]" })
  end
  local rows = read("a.csv", "Top K,Top-K\n1,2\n")
  test.raises("'top_k' could be 'Top K' or 'Top-K'", column, rows, "top_k")
  test.raises("a.csv:1: two columns have the header 'n'", read, "a.csv", "n,n\n1,2\n")
end)

for content, expected in pairs({
  ["said\nRed, green\nBlue, white\n"] = '["Red, green","Blue, white"]',
  ["Said\nOne thing\nTwo; three\nFour; five\n"] = '["One thing","Two; three","Four; five"]',
  ["said\nred,green\nblue,white\n"] = '["red,green","blue,white"]',
  ["said\nhe\nsaid\n"] = '["he","said"]',
  [",Said\nr1,a\nr2,b\n"] = '["a","b"]',
  ["Who,,Said\nann,x,a\nbob,y,b\n"] = '["a","b"]',
  ["Who,Said,Note\nann,a\nbob,b,c\ncy,d,e\n"] = '["a","b","d"]',
  ["Who,Said\nann,a,\nbob,b,\n"] = '["a","b"]',
  ["Pilot study\nWho,Said\nann,a\nbob,b\n"] = '["a","b"]',
  ["results\nid,said\n1,a\n"] = '["a"]',
  ["Pilot study,,\n,,\nWho,Said,2024\nann,a,b\n"] = '["a"]',
  ["Pilot, second try\nWho;Said;Mark\nann;a;0,5\nbob;b;0,7\n"] = '["a","b"]',
  ["Pilot study\nMade by,Ann\n\nid,said\n1,a\n"] = '["a"]',
  ["# Made today\n# By Ann\nWho,Said\nann,a\n"] = '["a"]',
  ["Table 1, by speaker\nsaid,count\na,1\nb,2\n"] = '["a","b"]',
  ["Survey\nSaid,What did you mean by it?\na,x\nb,y\n"] = '["a","b"]',
  ["Said\nPen, blue\nInk, 3\n"] = '["Pen, blue","Ink, 3"]',
  ["```csv\nid,said\n1,a\n```\n"] = '["a"]',
  ["id,said\n1,a\n\u{FEFF}id,said\n2,b\n"] = '["a","b"]',
}) do
  test.case("the header is found in " .. json.encode(content), function()
    test.equal(column(read("a.csv", content), "said"), expected)
  end)
end

for _, case in ipairs({
  { "State,2023,2024\nID,5,6\nWA,1,2\n", "2024", "[6,2]" },
  { "Input,Is it safe?\nuser id,yes\nweather,no\n", "input", '["user id","weather"]' },
  { "Where do you live now?,Your answer\nID,yes\nWA,no\nOR,no\n", "your_answer", '["yes","no","no"]' },
  { ",Model A,Model B\nnote,base,tuned\nacc,0.5,0.6\nf1,0.4,0.7\n", "model_b", '["tuned",0.6,0.7]' },
  { ",Gold,Pred\nq1,unsure,unsure\nq2,1,2\nq3,3,3\n", "pred", '["unsure",2,3]' },
  { "#,2023,2024\nID,5,6\nWA,1,2\n", "2024", "[6,2]" },
  { "State,2024\n\nID,6\nWA,2\n", "2024", "[6,2]" },
}) do
  local content, name, expected = table.unpack(case)
  test.case("a first line as wide as the rows is the header of " .. json.encode(content), function()
    local rows = read("a.csv", content)
    test.equal(column(json.decode(json.encode(rows)), name), expected)
  end)
end

test.case("a row of data is not made the header by a word in it", function()
  local options = { fields = { "text" } }
  test.raises("no column has the header 'text'", read, "a.csv", "file,kind\na,text\nb,image\n", options)
  test.raises("a.csv:2: the row has more cells than the header", read, "a.csv", "Q,A\nx,y,z\nu,v,w\n")
  test.equal(column(read("a.csv", "My list\ntext\na, b\n", options), "text"), '["a, b"]')
end)

test.case("a row of totals is no item", function()
  test.raises("a.csv:4: the row is a total", read, "a.csv", "word,count\nthe,5\nof,2\nTotal,7\n")
  test.equal(#read("a.csv", "word,count\nthe,5\nof,2\ntotal,1\n"), 3)
end)

test.case("a TSV's quotation marks stay", function()
  for _, texts in ipairs({
    { '"Wait," she said.', "Then she left." },
    { '"A whole quotation."', '"One, with a comma."' },
    { '"It starts here.', "It never ends." },
    { '"It starts here.', 'A 5" disk.', 'It ends here."' },
    { '""', 'He wrote ""twice"".' },
  }) do
    local content = "id\tsaid\n1\t" .. table.concat(texts, "\n1\t") .. "\n"
    test.equal(column(read("a.tsv", content), "said"), json.encode(texts))
  end
  test.equal(read("a.tsv", 'a\tb\n"Go\tnow"\n'), { { a = '"Go', b = 'now"' } })
  test.equal(column(read("a.csv", 'said\n"Wait," she said.\n"a, b"\n'), "said"), '["\\"Wait,\\" she said.","a, b"]')
end)

test.case("a TSV that was quoted is read so", function()
  test.equal(read("a.tsv", 'id\tsaid\n1\t"He said ""no""."\n')[1].said, 'He said "no".')
  test.equal(read("a.tsv", 'id\tsaid\n1\t"Two\nlines"\n')[1].said, "Two\nlines")
  test.equal(read("a.tsv", '"id"\t"said"\n1\t"Plain"\n')[1].said, "Plain")
  local rows = { { id = "1", said = "def f():\n\treturn 1" }, { id = "2", said = '"Go"' } }
  records.write("b.tsv", rows)
  test.equal(read("a.tsv", fs.read("b.tsv")), rows)
end)

test.case("a TSV that can be read in two ways is refused until the script chooses", function()
  local content = 'id\tsaid\n1\tOne.\n2\t"Two.\n3\tThree."\n'
  test.raises("a.tsv:3: the row's quotation marks", read, "a.tsv", content)
  test.equal({ #read("a.tsv", content, { quoted = false }), #read("a.tsv", content, { quoted = true }) }, { 3, 2 })
end)

test.case("Python's NaN is null, and its infinities are numbers", function()
  local line = '{"p": NaN, "most": Infinity, "all": [-Infinity], "said": "NaN \\" Infinity"}'
  local expected = { p = json.null, most = math.huge, all = { -math.huge }, said = 'NaN " Infinity' }
  test.equal({ read("a.jsonl", line)[1], read("a.json", "[" .. line .. "]")[1] }, { expected, expected })
  test.equal({ json.decode(line), jsonl.read("a.jsonl", { resume = true })[1] }, { expected, expected })
  test.raises("b.jsonl:1: not valid JSON: expected `:` (column 21)", read, "b.jsonl", '{"p": Infinity, "q" 1}')
  test.equal(read("a.csv", "n,p\n1,NaN\n2,-inf\n"), { { n = 1 }, { n = 2, p = -math.huge } })
end)

for _, case in ipairs({
  { "p", { "0,75", "1", "1,234", "−2", "n/a" }, "[0.75,1,1.234,-2,null]" },
  { "p", { "0.5", "0,75", "1E-3", "1.0" }, "[0.5,0.75,0.001,1.0]" },
  { "p", { "1.234", "2" }, "[1.234,2]" },
  { "p", { "1.234,5", "2.000", "3\u{A0}000" }, "[1234.5,2000,3000]" },
  { "p", { "1,234.5", "2,000" }, "[1234.5,2000]" },
  { "label", { "1", "0", "+1", "-1" }, "[1,0,1,-1]" },
  { "valid", { "TRUE", "false", "WAHR", "1", "0", "no" }, "[true,false,true,true,false,false]" },
  { "has_id", { "True", "False" }, "[true,false]" },
  { "label", { "true", "false", "mixture" }, '["true","false","mixture"]' },
  { "label", { "yes", "no", "None" }, '["yes","no","None"]' },
  { "answer", { "Paris", "42", "blue" }, '["Paris","42","blue"]' },
  { "agent", { "007", "12" }, '["007","12"]' },
  { "tweet", { "1234567890123456789", "20" }, '["1234567890123456789","20"]' },
  { "id", { "1", "2" }, '["1","2"]' },
  { "pairID", { "1" }, '["1"]' },
  { "ZIP code", { "90210" }, '["90210"]' },
  { "question", { "42" }, '["42"]' },
}) do
  local name, cells, expected = table.unpack(case)
  test.case(("a column '%s' of %s is typed"):format(name, table.concat(cells, " ")), function()
    test.equal(column(read("a.csv", sheet_of(name, cells)), name), expected)
  end)
end

for message, cells in pairs({
  ["'1,234' in the column 'Mark' may be the number 1234 or 1.234"] = { "5", "6", "1,234" },
  ["'1.234' in the column 'Mark' may be the number 1234 or 1.234"] = { "0,5", "6", "1.234" },
  ["'about 3' in the column 'Mark' is not a number"] = { "5", "6", "about 3" },
  ["'50%' in the column 'Mark' is not a number"] = { "0.5", "0.6", "50%" },
  ["'TRUE' in the column 'Mark' is not a number"] = { "1", "0", "TRUE" },
  ["'ture' in the column 'Mark' is not true or false"] = { "true", "false", "ture" },
}) do
  test.case("a cell is named when it is used: " .. message, function()
    local rows = read("a.csv", sheet_of("Mark", cells))
    test.equal(column(rows, "n"), "[1,1,1]")
    test.raises("a.csv:4: the cell " .. message, column, rows, "mark")
    local copy = {}
    for name, value in pairs(rows[3]) do
      copy[name] = value
    end
    test.equal({ copy, json.decode(json.encode(rows[3])) }, { { mark = cells[3], n = 1 }, copy })
    rows[3].Mark = 7
    test.equal(json.encode(rows[3]), '{"mark":7,"n":1}')
    for _, options in ipairs({ { text = { "mark" } }, { infer = false } }) do
      test.equal(column(read("a.csv", sheet_of("Mark", cells), options), "mark"), json.encode(cells))
    end
  end)
end

for content, expected in pairs({
  ["id,x,y\na,1,1\nb,2,2.0\nc,3,unsure\nd,3,no idea\ne,4,pass\n"] = { true, true, false, false, false },
  ["id,gold,pred\na,1,1\nb,2,2\nc,3,unsure\n"] = { true, true, false },
  ["id,x,y\na,true,true\nb,false,false\nc,true,unknown\n"] = { true, true, false },
  ["id,answerKey,pred\na,1,1\nb,2,2\nc,A,A\nd,4,1\n"] = { true, true, true, false },
  ["id,gold_id,predicted\na,1,1\nb,2,2\nc,3,1\n"] = { true, true, false },
  ["id,completion,answer\na,4,4\nb,Five,5\n"] = { true, false },
  ["id,x,y\na,None,NA\nb,3,4\nc,-,null\nd,None,\ne,NA,NA\n"] = { false, false, false, false, true },
  ["id,x,y\na,1,1\nb,None,None\nc,2,pass\nd,3,pass\n"] = { true, true, false, false },
}) do
  test.case("equal cells, and no others, are equal in " .. json.encode(content), function()
    local left, right = content:match("^id,(.-),(.-)\n")
    local found = {}
    for position, row in ipairs(read("a.csv", content)) do
      found[position] = row[left] == row[right]
    end
    test.equal(found, expected)
  end)
end

test.case("columns that agree by chance keep their types", function()
  local rows = read("a.csv", "id,doc_id,rank,label,ok\n1,1,1,1,TRUE\n2,2,2,0,FALSE\n")
  test.equal(rows[1], { id = "1", doc_id = "1", rank = 1, label = 1, ok = true })
end)

test.case("an answer of 1 beside one of TRUE is named", function()
  local rows = read("a.csv", "id,gold,pred\na,TRUE,1\nb,FALSE,0\n")
  test.equal(column(rows, "gold"), "[true,false]")
  test.raises("a.csv:2: the cell '1' in the column 'pred' would never equal", column, rows, "pred")
end)

test.case("an id that is too long for an integer keeps its digits", function()
  local rows = read("a.jsonl", '{"id": 18446744073709551615}\n{"id": 123456789012345678901234}\n{"id": 7}\n')
  test.equal(column(rows, "id"), '["18446744073709551615","123456789012345678901234",7]')
end)

test.case("a pipeline's number or boolean is read however it was typed, or is named", function()
  test.equal({ intake.number("0,75", "a:2", "p"), intake.number("NaN", "a:2", "p") }, { 0.75 })
  test.equal({ intake.boolean("0", "a:2", "ok"), intake.boolean("TRUE", "a:2", "ok") }, { false, true })
  test.raises("a:2: 'p' must be a number, not \"1,234\"", intake.number, "1,234", "a:2", "p")
  test.raises("a:2: 'ok' must be true or false, not 2", intake.boolean, 2, "a:2", "ok")
end)

test.case("sheets that were joined give their rows, and no header among them", function()
  fs.write("joined.csv", '\u{FEFF}id,claim\n1,One.\n\u{FEFF}"id","claim"\n2,Two.\n')
  local claims = {}
  for row in records.rows("joined.csv") do
    table.insert(claims, row.claim)
  end
  test.equal(claims, { "One.", "Two." })
end)

test.case("a file's format is that of its name, unless it holds an array of rows", function()
  fs.write("array.jsonl", "\xFF\xFE" .. (' [\n{"a":1}]'):gsub(".", "%0\0"))
  fs.write("lines.json", '{"a":1}\n')
  fs.write("cited.txt", "[1] A claim.\n")
  test.equal(records.format("array.jsonl"), "json")
  test.equal(records.format("lines.json"), "jsonl")
  test.equal(records.format("absent.TSV"), "sheet")
  test.equal(records.format("cited.txt"), nil)
end)
