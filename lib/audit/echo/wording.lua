---The words by which `audit.echo` tells a repeated question from an answer. Add those of your language, in lower case.
---In a language that is not listed, any word that the question lacks counts as an answer. The module is a table of
---lists:
---
---- `open`: a question with one of these wants more than yes or no.
---- `choice`: a question with one of these can be answered in its own words.
---- `asking`: a clause with one of these only talks about the question, unless the question has it too.
---- `chatter`: single words. A clause with one of these, and otherwise only `small` words, says nothing.
---- `assent`: these are chatter too, unless the question wants yes or no.
---- `small`: single words that carry no content.

---@param content string Phrases with commas between them.
---@return string[]
local function list(content)
  local phrases = {}
  for phrase in content:gmatch("[^,%s][^,\n]*") do
    table.insert(phrases, phrase)
  end
  return phrases
end

return {
  open = list([[
    what, what's, which, who, who's, whom, whose, when, where, why, how
    welche, welcher, welches, wer, wann, wo, warum, wie, was ist, was sind
    quel, quelle, quels, quelles, qui, quoi, quand, où, pourquoi, comment, combien
    qué, cuál, cuáles, quién, cuándo, dónde, cómo, cuánto, cuántos, cuántas
    qual, quale, quais, quem, chi, cosa, quando, onde, dove, perché, por que, o que, quanto, quanti, quantos
    что, кто, какой, какая, какое, какие, какова, когда, где, почему, зачем, как, сколько
    什么, 什麼, 哪, 谁, 誰, 多少, 几, 怎, 何, どこ, どれ, だれ, いつ, なぜ, どう, いくつ
    무엇, 뭐, 어디, 누구, 언제, 왜, 어떻게, ما, ماذا, متى, أين, لماذا, كيف, كم, कौन, कब, कहाँ, क्यों, कैसे
  ]]),
  choice = list("or, oder, ou, o, или, 还是, 還是, それとも, どちら, 아니면, أم, या"),
  asking = list([[
    ask, asks, asked, asking, question, query, wonder, wondered, wondering, whether, want to know, wants to know
    like to know, tell me, let me, let's see, think about
    frage, fragen, fragst, fragt, gefragt, wissen möchten, ob, demandez, demandes, demandé, voulez savoir
    pregunta, preguntas, preguntaste, preguntado, quieres saber, pergunta, perguntou, domanda, chiedi, chiesto
    вопрос, спросили, спросил, спрашиваете, спрашиваешь, хотите знать, хотите узнать
    问, 問, 想知道, 聞, 尋ね, 질문, 물어, 물으, سؤال, سؤالك, سألت, تسأل, सवाल, प्रश्न, पूछा, पूछ
  ]]),
  chatter = list([[
    well, so, hmm, hmmm, hm, um, uh, oh, ah, wow, ok, okay, alright, please, hello, hi, hey, thanks, thank, cheers
    sorry, welcome, happy, glad, gladly, help, hope, helps, luck, good, great, nice, fine, excellent, interesting
    fascinating, curious, tricky, tough, hard, difficult, easy, simple, classic, fun, fair, see, think, thinking
    moment, know, idea, wait, go, goes, q, answer, response, reply, user, human, assistant, ai
    also, danke, gute, alors, merci, bonne, bueno, buena, gracias, grazie, obrigado, ну, итак, хм, спасибо, 嗯, 谢
  ]]),
  assent = list("sure, certainly, absolutely, course, indeed, right, no, not"),
  small = list([[
    a, an, the, this, that, that's, it, it's, is, are, was, be, am, i, i'm, i'll, i'd, me, my, we, we'll, us, let, let's
    you, your, will, would, shall, can, do, don't, have, going, try, to, of, for, with, and, but, now, then, here
    here's, there, one, thing, point, very, quite, really, such, what, just, much, lot, bit, again, briefly
  ]]),
}
