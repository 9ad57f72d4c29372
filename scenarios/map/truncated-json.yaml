prompt: 東京駅はどこ？
steps:
  - call: geocoding
    args: {address: 東京駅}
    fault: truncated_json
  - call: geocoding
    args: {address: 東京駅}
  - say: 北緯 ${geocoding.lat} 度です。
