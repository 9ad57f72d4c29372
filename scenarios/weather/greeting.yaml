prompt: Good morning!
steps:
  - say: Good morning! Ask me about the weather.
