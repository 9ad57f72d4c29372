prompt: Is it warm in Tokyo?
steps:
  - call: get_weather
    args: {city: Tokyo}
    returns: {temperature: 18, unit: °C}
  - say: Mild, at ${get_weather.temperature} °C.
