prompt: Weather in 東京?
otherwise: OK.
steps:
- call: lookup
  args:
    city: Paris td1x
  fault: text_with_calls
- say: "That is all: 完了 \U0001F327\Ldone."
