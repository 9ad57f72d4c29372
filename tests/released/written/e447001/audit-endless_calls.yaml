prompt: Hello. Please help me with this.
otherwise: OK.
steps:
- call: lookup
  args:
    city: Paris td479001x
- call: lookup
  args:
    city: Paris td479002x
- call: lookup
  args:
    city: Paris td479003x
- call: lookup
  args:
    city: Paris td479004x
- call: lookup
  args:
    city: Paris td479005x
- call: lookup
  args:
    city: Paris td479006x
- call: lookup
  args:
    city: Paris td479007x
- call: lookup
  args:
    city: Paris td479008x
- call: lookup
  args:
    city: Paris td479009x
- call: lookup
  args:
    city: Paris td479010x
- call: lookup
  args:
    city: Paris td479011x
- call: lookup
  args:
    city: Paris td479012x
- call: lookup
  args:
    city: Paris td479013x
  repeat: forever
