prompt: Weather in 東京?
otherwise: OK.
steps:
- call: lookup
  args:
    city: Paris td1x
  fault: same_call_forever
