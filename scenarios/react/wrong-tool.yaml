# The model names a tool that does not exist, is told so, and tries again.
prompt: What is the weather in Tokyo?
steps:
  - call: Search
    args: weather in Tokyo
    fault: unknown_tool
  - call: Weather
    args: Tokyo
    returns: Sunny in Tokyo, 18 °C
  - say: ${Weather}.
