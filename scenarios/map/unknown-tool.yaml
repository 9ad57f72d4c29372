prompt: 東京駅を探して
steps:
  - call: search_place
    args: {query: 東京駅}
    fault: unknown_tool
  - call: geocoding
    args: {address: 東京駅}
  - say: 東経 ${geocoding.lng} 度です。
