# The model invents an argument, which function(**args) does not survive.
prompt: 우산을 플레이리스트에 저장해 줘
steps:
  - call: save_playlist_as_csv
    args: {playlist_csv: "제목;가수\n우산;에픽하이"}
    fault: extra_key
  - call: save_playlist_as_csv
    args: {playlist_csv: "제목;가수\n우산;에픽하이"}
    returns: 1곡을 저장했습니다
  - say: 저장했어요.
