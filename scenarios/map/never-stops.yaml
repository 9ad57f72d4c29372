# Only the app can end this one.
prompt: 幻の駅の地図を見せて
steps:
  - call: geocoding
    args: {address: 幻の駅}
    repeat: forever
