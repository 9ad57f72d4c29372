prompt: What is the weather in Tokyo and in Paris?
steps:
  - calls:
      - call: get_weather
        args: {city: Tokyo, unit: °C}
        as: tokyo
        returns: {temperature: 18}
      - call: get_weather
        args: {city: Paris, unit: °F}
        as: paris
        returns: {temperature: 54}
  - say: Tokyo has ${tokyo.temperature} °C, and Paris ${paris.temperature} °F.
