//! The docs and annotations must not drift from the code.

use std::collections::BTreeSet;

use super::pages::read;
use crate::workspace::Workspace;

#[test]
fn the_lua_reference_is_current() {
    for folder in ["warrant", "claims", "ideas", "audit"] {
        let (made, page) =
            (Workspace::new().run(&["doc", "--markdown", folder]), format!("docs/reference/lua/{folder}.md"));
        assert!(made.exits(0).stdout == read(&page), "run: cargo run -- doc --markdown {folder} > {page}");
    }
}

#[test]
fn annotations_and_native_modules_have_the_same_names() {
    let workspace = Workspace::new();
    let catalog = workspace.json(&["doc"]);
    let natives = "local json, all = require('warrant.json'), {}
        for module, fields in pairs(package.loaded) do
            for name in pairs(module:find('^warrant%.') and fields or {}) do all[#all + 1] = module:sub(9) .. '.' .. name end
        end
        return all";
    let actual: BTreeSet<String> =
        serde_json::from_value(workspace.json(&["run", "-e", natives])["result"].take()).unwrap();
    let is_native = |name: &&str| {
        name.split_once('.')
            .is_some_and(|(module, _)| actual.iter().any(|known| known.starts_with(&format!("{module}."))))
    };
    let is_api = |module: &&serde_json::Value| module["name"].as_str().unwrap().starts_with("warrant.");
    let entries = catalog["topics"]
        .as_array()
        .unwrap()
        .iter()
        .filter(is_api)
        .flat_map(|module| module["entries"].as_array().unwrap());
    let names: Vec<&str> = entries.map(|entry| entry["name"].as_str().unwrap()).collect();
    assert_eq!(names.iter().copied().filter(is_native).map(String::from).collect::<BTreeSet<_>>(), actual);

    let methods: Vec<&str> = names.iter().copied().filter(|name| name.contains(':')).collect();
    let has_each = "local models, metrics, search = require('warrant.models'), require('warrant.metrics'), require('warrant.search')
        local objects = { Nli = models.nli('x'), Embedder = models.embedder('x'), Vector = metrics.centroid({ { 1 } }),
            Classifier = models.classifier('x'), Reranker = models.reranker('x'), Tagger = models.tagger('x'),
            Metric = metrics.mean('x'), TextIndex = search.bm25({}), VectorIndex = search.vectors({}),
            SealedStore = require('warrant.sealed').open('s'), TermMatrix = require('warrant.cluster').tfidf({}),
            McpServer = require('warrant.mcp').connect({ 'x' }),
            ClassifierTrainer = require('warrant.train').nli('x'),
            Trainer = require('warrant.train').open('local:x'),
            Llm = require('warrant.llm').open('local:x'), Transcript = require('warrant.llm').transcript('t.jsonl') }
        for _, name in ipairs(arg) do
            local class, method = name:match('(.+):(.+)')
            assert(type(objects[class][method]) == 'function', name)
        end
        return #arg";
    assert!(workspace.json(&[&["run", "-e", has_each], &methods[..]].concat())["result"].as_u64() > Some(10));
}
