prompt: Weather in 東京?
otherwise: OK.
steps:
- call: lookup
  args:
    city: Paris td11x
  fault: cut_off_repairable
- say: "That is all: 完了 \U0001F327\Ldone."
