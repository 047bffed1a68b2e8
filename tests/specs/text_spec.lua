local test, text = require("warrant.test"), require("warrant.text")

test.case("sentences end where a reader would end them", function()
  for _, expected in ipairs({
    { "Dr. Lee gave 2.5 mg (see Fig. 2), e.g. Aspirin.", "It worked!", "Did it?" },
    { "Wu et al. (2020) grew E. coli in the U.S. Army lab.", "p53 rose.", "mRNA fell." },
    { "They lacked vitamin D.", "John F. Kennedy and J. R. Smith did not." },
    { 'She said "Stop."', "A line that is\nwrapped goes on." },
    { "The answer was no.", "Trial No. 5 agreed." },
    { "Это первое.", "Это второе." },
  }) do
    test.equal(text.sentences(table.concat(expected, " ")), expected)
  end
  test.equal(text.sentences("第一句。第二句！"), { "第一句。", "第二句！" })
  test.equal(
    text.sentences("Title\n\nList:\n- one\n- two\n1. Third"),
    { "Title", "List:", "- one", "- two", "1. Third" }
  )
  test.equal(text.sentences("See Abb. Drei.", { abbreviations = { "abb." } }), { "See Abb. Drei." })
  test.equal(text.sentences(" \n"), {})
end)

test.case("spans count characters from 0", function()
  local content = "Ça va. Très 好!"
  test.equal(text.length(content), 14)
  test.equal(text.sentence_spans(content)[2], { text = "Très 好!", start = 7, length = 7 })
  test.equal(text.word_spans(content)[4], { text = "好", start = 12, length = 1 })
  test.equal({ text.span(content, 7, 4), text.span(content, 12), text.span(content, 99, 1) }, { "Très", "好!", "" })
  test.raises("expected a whole number of 0 or more", text.span, content, -1)
end)

test.case("find takes plain text", function()
  test.equal(
    text.find("İx É.(é.(", "é.(", { ignore_case = true, limit = 1 }),
    { { text = "É.(", start = 3, length = 3 } }
  )
  test.equal(text.find("abc", "."), {})
end)

test.case("words, normal form and wrapping", function()
  test.equal(text.words("It's 3.5 mg, naïve!"), { "It's", "3.5", "mg", "naïve" })
  test.equal(text.normalize("  Ｃafe\u{301}\n ﬁn "), "café fin")
  test.equal(text.wrap("one two three", { width = 10, prefix = "> " }), "> one two\n  three")
end)

test.case("folding keeps letters and digits of any script", function()
  test.equal(text.fold("  Schrödinger’s ﬁrst_Équation: 2.0 — Ёж!"), "schrodinger s first equation 2 0 еж")
end)

test.case("a search can ignore spacing, and overlap ignores it too", function()
  test.equal(text.find("é Deep\n  Nets", "deep nets", { ignore_case = true, ignore_spacing = true })[1].start, 2)
  local shared = text.overlaps({ "a b c d e f" }, { "x A, b\nc d e y z", "a b" })[1]
  test.equal(shared, { { of_text = 0.5, of_other = 0.25 }, { of_text = 0 } })
end)

test.case("columns line up by what a terminal shows", function()
  test.equal(text.columns({ { "漢字", 1 }, { "a", "b", "c" } }), "漢字  1\na     b  c\n")
end)
