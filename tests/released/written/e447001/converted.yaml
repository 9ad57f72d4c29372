prompt: Weather in 東京?
steps:
- call: lookup
  args:
    city: 東京
  returns:
    city: 東京
    sky: rain
- say: Rain in 東京 🌧
