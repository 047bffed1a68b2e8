//! Input past the limits in `docs/reference/limits.md` is refused, within caps on memory and processor time.

use std::fs::File;
use std::io::Write;

use crate::server::Server;
use crate::workspace::{Outcome, Workspace};

/// Each of the native modules is a global there.
fn lua(workspace: &Workspace, code: &str) -> Outcome {
    let start = "setmetatable(_G, { __index = function(_, name) return package.loaded['warrant.' .. name] end })";
    workspace.run_capped(&["-d 1000000", "-t 60"], &["run", "-e", &format!("{start} {code}")])
}

#[test]
fn slow_files_and_values_past_their_limits_are_refused() {
    let deep = "[".repeat(1_000_000);
    let workspace = Workspace::with(&[("deep.jsonl", &format!("1\n{deep}"))]);
    File::create(workspace.path("sparse")).unwrap().set_len((1 << 30) + 1).unwrap();
    for (code, message) in [
        ("jsonl.read('/dev/zero')", "/dev/zero:1: the line is longer than the limit of 64 MiB"),
        ("jsonl.read('deep.jsonl')", "deep.jsonl:2: not valid JSON: recursion limit exceeded"),
        ("local t = {} for _ = 1, 1e5 do t = { t } end json.encode(t)", "deeper than the limit of 127"),
        ("fs.read('sparse')", "sparse is larger than the limit of 1 GiB"),
        ("sealed.open('store'):write('a', ('x'):rep(64 << 20))", "limited to 64 MiB"),
        ("models.nli('none'):score(('x'):rep(2 << 20), 'a')", "limited to 1 MiB"),
        ("llm.open('local:none'):chat(('x'):rep(33 << 20))", "limited to 32 MiB"),
    ] {
        lua(&workspace, code).exits(1).says(message);
    }
}

#[test]
fn a_graph_past_its_limit_is_refused_and_a_search_for_all_cycles_ends() {
    let workspace = Workspace::new();
    for (part, entry) in [("nodes", "n"), ("edges", "{ n, n + 1 }")] {
        let code =
            format!("local all = {{}} for n = 1, 50001 do all[n] = {entry} end topology.analyze({{ {part} = all }})");
        lua(&workspace, &code).exits(1).says(&format!("the graph has 50001 {part}, and the limit is 50000"));
    }
    let complete = "local edges = {} for a = 1, 100 do for b = 1, 100 do edges[#edges + 1] = { a, b } end end
        local found = topology.analyze({ edges = edges }, { max_cycles = math.maxinteger })
        print(#found.cycles, found.cycles_truncated)";
    lua(&workspace, complete).exits(0).prints("500\ttrue");
}

#[test]
fn an_sno_past_its_limits_is_invalid_and_empty() {
    let code = r"local function show(text)
            local sno = validate.sno('CLAIM[c1]: a\n' .. text)
            print(sno.valid, #sno.claims, sno.errors[1] and sno.errors[1].message)
        end
        local relation = 'RELATION: c1 supports c1\n'
        show(relation:rep(999)) show(relation:rep(1000)) show(('x'):rep(1 << 20))";
    lua(&Workspace::new(), code)
        .exits(0)
        .prints("true\t1\tnil")
        .prints("false\t0\tthere are more claims and relations than the limit of 1000")
        .prints("false\t0\tthe text is longer than the limit of 1 MiB");
}

#[test]
fn slow_a_reply_stream_or_download_past_its_limit_is_asked_for_once() {
    const EVENTS: &str = "content-type: text/event-stream\r\n\r\n";
    const ANNOUNCED: &str = "content-length: 99999999999\r\n\r\n";
    let (chat, download) = ("llm.open('openai:m@URL'):chat('a')", "http.download('URL', 'file')");
    // Each server sends its start, and then its piece for as long as anyone reads.
    for (code, start, piece, message) in [
        ("http.get('URL')", "\r\n", "x", "is larger than the limit of 64 MiB"),
        (chat, ANNOUNCED, "x", "is larger than the limit of 64 MiB"),
        (chat, EVENTS, "data: x", "an event of the stream is larger than the limit of 64 MiB"),
        (chat, EVENTS, &format!("data: {}\n\n", "x".repeat(9000)), "m: the stream is larger than the limit of 256 MiB"),
        (download, ANNOUNCED, "x", "is larger than the limit of 64 GiB"),
    ] {
        let pieces = piece.repeat((1 << 16) / piece.len());
        let server = Server::raw(move |_, mut stream| {
            write!(stream, "HTTP/1.1 200 X\r\n{start}")?;
            loop {
                stream.write_all(pieces.as_bytes())?;
            }
        });
        let workspace = Workspace::new();
        lua(&workspace, &code.replace("URL", &server.url)).exits(1).says(message);
        assert_eq!((server.take_log().len(), workspace.path("file.part").exists()), (1, false), "{message}");
    }
}

#[test]
fn an_archive_that_would_unpack_past_the_limit_is_refused_by_its_header() {
    let mut header = tar::Header::new_gnu();
    header.set_path("rows.jsonl").unwrap();
    header.set_size(17 << 30);
    header.set_cksum();
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(header.as_bytes()).unwrap();
    let workspace = Workspace::new();
    workspace.write("a.tgz", packer.finish().unwrap());
    lua(&workspace, "archive.rows('a.tgz', 'rows.jsonl')").exits(1).says("larger than the limit of 16 GiB");
}
