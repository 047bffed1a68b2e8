//! The REPL, through a pseudo-terminal.

use rexpect::session::{PtySession, spawn_command};

use crate::workspace::{NLI, PATIENCE, Workspace};

struct Terminal(PtySession);

impl Terminal {
    fn open(workspace: &Workspace) -> Self {
        let mut command = workspace.command(&["repl"]);
        command.env("TERM", "xterm").env("NO_COLOR", "1");
        let mut terminal = Self(spawn_command(command, Some(PATIENCE.as_millis() as u64)).unwrap());
        terminal.prompt();
        terminal
    }

    /// Waits until the line editor is reading, and gives what came before.
    fn prompt(&mut self) -> String {
        let before = self.0.exp_string("\x1b[?2004h").unwrap();
        self.0.exp_string("> ").unwrap();
        before
    }

    fn press(&mut self, keys: &str) {
        self.0.send(keys).unwrap();
        self.0.flush().unwrap();
    }

    /// What is printed after the keys and Enter, without their echo.
    fn enter(&mut self, keys: &str) -> String {
        self.press(&format!("{keys}\r"));
        self.0.exp_string("\x1b[?2004l").unwrap();
        self.prompt().replace('\r', "").trim().to_owned()
    }

    #[track_caller]
    fn expect(&mut self, keys: &str, part: &str) {
        let printed = self.enter(keys);
        assert!(printed.contains(part), "no {part:?} in {printed:?}");
    }

    fn leave(mut self) {
        self.press("\x04");
        self.0.exp_eof().unwrap();
        assert!(matches!(self.0.process().wait().unwrap(), rexpect::process::WaitStatus::Exited(_, 0)));
    }
}

#[test]
fn values_errors_and_statements_of_several_lines() {
    let workspace = Workspace::new();
    let mut terminal = Terminal::open(&workspace);
    assert_eq!(terminal.enter("{ b = json.null, a = { 1, 'x' } }, 2"), "{ a = { 1, \"x\" }, b = null }\t2");
    assert_eq!(terminal.enter("_.a[2]"), "\"x\"");
    for line in ["local function twice(n)", "  return n *", "2 end", "local kept = twice(21)", "kept +"] {
        assert_eq!(terminal.enter(line), "");
    }
    assert_eq!(terminal.enter("0"), "42");
    terminal.expect("twice()", "attempt to perform arithmetic on a nil value");
    terminal.expect("x = = 1", "unexpected symbol");
    assert_eq!(terminal.enter("\x1b[200~local a = 1\nlocal b = a + 1\nb\x1b[201~"), "2");
    terminal.leave();
}

#[test]
fn ctrl_c_cancels_the_line_and_not_the_repl() {
    let workspace = Workspace::new();
    let mut terminal = Terminal::open(&workspace);
    terminal.enter("kept = 7");
    for endless in ["while true do pcall(tostring, 1) end", "task.sleep(1000)"] {
        terminal.press(&format!("print('under' .. 'way') {endless}\r"));
        terminal.0.exp_string("underway").unwrap();
        terminal.press("\x03");
        assert!(terminal.prompt().contains("interrupted"));
    }
    terminal.enter("if true then");
    terminal.press("kept = 0\x03");
    terminal.prompt();
    assert_eq!(terminal.enter("kept"), "7");
    terminal.leave();
}

#[test]
fn completion_help_and_history() {
    let workspace = Workspace::new();
    let mut terminal = Terminal::open(&workspace);
    assert_eq!(terminal.enter("topol\t.ana\t({ edges = { { 1, 2 } } }).nodes"), "2");
    terminal.enter("v = require('claims.verd\t')");
    assert_eq!(terminal.enter("v.support_t\t > 0"), "true");
    terminal.enter("rows = { { point = metrics.centroid({ { 3, 4 } }) } }");
    assert_eq!(terminal.enter("rows[1].poi\t:no\t()"), "5.0");
    terminal.enter("nli = models.nli('any')");
    terminal.expect(":help", ":reload");
    terminal.expect(":help jsonl.rows", "Streams a file");
    terminal.expect("?nli:score", "Nli:score(premise, hypothesis)");
    terminal.expect("help(nli.score)", "Nli:score(premise, hypothesis)");
    terminal.expect("help(v.label)", "The label for one document");
    terminal.expect("help(string.rep)", "#pdf-string.rep");
    terminal.enter("6 * 7");
    terminal.leave();

    let mut terminal = Terminal::open(&workspace);
    assert_eq!(terminal.enter("\x1b[A"), "42");
    terminal.leave();
}

#[test]
fn variables_follow_a_module_through_several_reloads() {
    let workspace = Workspace::with(&[("lib/list.lua", "return { 1 }")]);
    let mut terminal = Terminal::open(&workspace);
    terminal.enter("list = require('list') holder = { list }");
    for content in ["return { 1, 2 }", "return { 1, 2, 3 }"] {
        workspace.write("lib/list.lua", content);
        terminal.enter(":reload");
    }
    assert_eq!(terminal.enter("json.encode(list), #holder[1], holder[1]"), "\"[1,2,3]\"\t3\t{ 1, 2, 3 }");
    terminal.leave();
}

#[test]
fn slow_modules_reload_while_the_model_stays() {
    let module = format!(
        "local m = {{ least = 0.5 }}
        function m.accepts(p, h) return require('warrant.models').nli('{NLI}'):score(p, h).entailment >= m.least end
        return m"
    );
    let workspace = Workspace::with(&[("lib/rule.lua", &module)]);
    let mut terminal = Terminal::open(&workspace);
    terminal.enter("rule = require('rule')");
    terminal.expect("rule.accepts('A dog runs.', 'An animal moves.')", "true");
    terminal.enter(&format!("before = models.nli('{NLI}')"));

    workspace.replace("lib/rule.lua", "0.5", "= 2");
    terminal.expect(":reload", "lib/rule.lua:1:");
    assert_eq!(terminal.enter("rule.least"), "0.5");
    workspace.replace("lib/rule.lua", "= = 2", "= 2");
    assert_eq!(terminal.enter(":reload"), "reloaded rule");
    assert_eq!(terminal.enter("rule.accepts('A cat sleeps.', 'An animal rests.')"), "false");
    assert_eq!(terminal.enter(&format!("before == models.nli('{NLI}'), run.calls().computed")), "true\t2");
    terminal.leave();
}
