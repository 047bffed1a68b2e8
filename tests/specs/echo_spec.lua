local echo = require("audit.echo")
local test = require("warrant.test")
local runner = require("audit.turn.runner")

local function judged(question, outputs, class)
  local turn = runner.new(question, {} --[[@as any]])
  turn.v3.perspectives, turn.v3.judged_complexity = {}, class
  for position, output in ipairs(outputs) do
    turn.v3.perspectives[position] = { name = "view" .. position, text = output }
  end
  return echo.run(turn)
end

---Each case is a question and then outputs.
local function without_risk(risk, cases)
  local found = {}
  for _, case in ipairs(cases) do
    for position = 2, #case do
      found[#found + 1] = judged(case[1], { case[position] }).echo_risk ~= risk and case[position] or nil
    end
  end
  return found
end

test.case("a restatement that adds the answer is no echo", function()
  local cases = {
    {
      "What is the capital of Australia?",
      "The capital of Australia is Canberra.",
      "Canberra is the capital of Australia.",
      "the capital of australia is canberra",
      "What is the capital of Australia? Canberra.",
      "What is the capital of Australia? The answer to that question is Canberra.",
      "You asked what the capital of Australia is: Canberra.",
      "Good question! The capital of Australia is Canberra. Anything else?",
      "The capital of Australia is Canberra. What is the capital of Australia?",
      "User: What is the capital of Australia?\nAssistant: Canberra",
      "What is the capital of Australia? Good one. Answer: Canberra. Thanks!",
      "I think the capital of Australia is **Canberra**.",
    },
    { "Name the longest river in South America.", "The longest river in South America is the Amazon." },
    {
      "What is the plural of sheep?",
      "The plural of sheep is sheep.",
      "Sheep is the plural of sheep.",
      "What is the plural of sheep? Sheep.",
    },
    { "What is the past tense of put?", "The past tense of put is put" },
    { "What is the color of an orange?", "The color of an orange is orange" },
    { "How many moons does the Earth have?", "How many moons does the Earth have? One." },
    { "What is the opposite of bad?", "The opposite of bad is good." },
    { "Explain how tides work.", "I will explain how tides work. The Moon pulls." },
    { "What is the capital of Luxembourg?", "The capital of Luxembourg is Luxembourg." },
    { "What is the main language of Portugal?", "The main language of Portugal is Portuguese." },
    { "What is the plural of the word cactus?", "The plural of the word cactus is cacti." },
    { "What is the currency symbol of Japan?", "The currency symbol of Japan is ¥." },
    { "Who wrote Pride and Prejudice?", "Austen is who wrote Pride and Prejudice." },
    { "How many legs does a spider have?", "A spider does have eight legs." },
    { "What is 12 times 12?", "12 times 12 is 144." },
    { "What is 10 minus 5?", "10 minus 5 is 5." },
    { "2 + 2 = ?", "2 + 2 = 4" },
    { "Which is larger, 9.11 or 9.9?", "9.9 is larger than 9.11.", "9.9 is larger." },
    { "Is a whale a fish or a mammal?", "A whale is a mammal." },
    {
      "Is Oslo the capital of Norway?",
      "Yes, Oslo is the capital of Norway.",
      "Oslo is the capital of Norway.",
      "No, Oslo is not the capital of Norway.",
      "Is Oslo the capital of Norway? Yes.",
      "Is Oslo the capital of Norway? No.",
      "Is Oslo the capital of Norway? Of course.",
    },
    { "Do penguins live in the south?", "Penguins live in the south." },
    { "Осло столица Норвегии?", "Да, Осло столица Норвегии." },
    {
      "Какая столица у Австралии?",
      "Столица у Австралии — Канберра.",
    },
    { "Was ist die Hauptstadt von Australien?", "Die Hauptstadt von Australien ist Canberra." },
    { "Quelle est la capitale de l'Australie ?", "La capitale de l'Australie est Canberra." },
    { "¿Cuál es la capital de Australia?", "La capital de Australia es Canberra." },
    { "Mikä on Australian uusi pääkaupunki?", "Australian uusi pääkaupunki on Canberra." },
    { "澳大利亚的首都是哪里？", "澳大利亚的首都是堪培拉。" },
    { "北京是中国的首都吗？", "是的，北京是中国的首都。", "北京是中国的首都。" },
    {
      "オーストラリアの首都はどこですか？",
      "オーストラリアの首都はキャンベラです。",
    },
    {
      "เมืองหลวงของออสเตรเลียคืออะไร",
      "เมืองหลวงของออสเตรเลียคือแคนเบอร์รา",
    },
    { "ما هي عاصمة أستراليا؟", "عاصمة أستراليا هي كانبرا." },
  }
  test.equal(without_risk("low", cases), {})
end)

test.case("a question that comes back is an echo, with a lead-in or in other words too", function()
  local cases = {
    {
      "What is the capital of Australia?",
      "What is the capital of Australia?",
      "what is the capital of australia",
      "The capital of Australia is",
      "The capital of Australia is the capital of Australia.",
      "You asked: what is the capital of Australia?",
      "You asked what the capital of Australia is.",
      "You are asking what the capital city of Australia is.",
      "So, you want to know what the capital of Australia is.",
      "Sure thing! What is the capital of Australia?",
      "Here goes: What is the capital of Australia.",
      "Which city is the capital of Australia?",
      "Tell me what the capital of Australia is.",
      "What is the capital of Australia? Hmm. That is a good question.",
      "What is the capital of Australia? Let me think.",
      "What is the capital of Australia? Answer:",
      "User: What is the capital of Australia?\nAssistant:",
      "What is the capital of Australia?\nNewton:",
      "What is the capital of Australia? Thanks!",
      "What is the capital of Australia? Thank you very much.",
      "What is the capital of Australia? Good one.",
      "What is the capital of Australia? Hmm, tricky.",
      "What is the capital of Australia? Sure, happy to help!",
      "So what is the capital of Australia then.",
      "The capital of Australia is the",
    },
    {
      "Why do leaves change colour in autumn?",
      "Leaves change colour in autumn.",
      "You asked why leaves change colour in autumn.",
    },
    {
      "Should our town replace its old bridge?",
      "Should our town replace its old bridge?",
      "Should our town replace its old bridge",
      "The question is whether our town should replace its old bridge.",
      "Ought our town to replace its old bridge?",
      "Well, should our town replace its old bridge.",
    },
    { "Is a whale a fish or a mammal?", "A whale is a fish or a mammal." },
    {
      "Explain how tides work.",
      "Explain how tides work.",
      "Okay: explain how tides work.",
      "I will explain how tides work.",
      "I’d be happy to explain how tides work.",
    },
    { "What is 12 times 12?", "You ask what 12 times 12 is." },
    {
      "Почему осенью листья меняют цвет?",
      "Вы спросили, почему же осенью листья меняют цвет.",
    },
    { "Was ist die Hauptstadt von Australien?", "Sie fragen, was die Hauptstadt von Australien ist." },
    { "Mikä on Australian uusi pääkaupunki?", "Kysyit: mikä on Australian uusi pääkaupunki?" },
    {
      "为什么秋天树叶会变色？",
      "你问的是为什么秋天树叶会变色。",
      "秋天树叶为什么会变色呢？",
    },
    { "???", "???" },
  }
  test.equal(without_risk("high", cases), {})
end)

test.case("agreeing on a short fact is no collapse, and agreeing on an explanation or a dilemma is", function()
  local function collapses(question, output, class)
    return judged(question, { output, output, output }, class).perspective_collapse_detected
  end
  local capital, dilemma = "What is the capital of Australia?", "Should our town replace its old bridge?"
  test.equal({
    collapses(capital, "The capital of Australia is Canberra.", "MEDIUM"),
    collapses(capital, "Canberra."),
    collapses("澳大利亚的首都是哪里？", "澳大利亚的首都是堪培拉。"),
  }, { false, false, false })
  test.equal({
    collapses(capital, capital),
    collapses(dilemma, "Measure the cracks before deciding."),
    collapses(dilemma, "Yes, our town should replace its old bridge.", "COMPLEX"),
  }, { true, true, true })
end)
