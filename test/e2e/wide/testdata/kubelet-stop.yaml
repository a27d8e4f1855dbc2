recipes:
  - container: proxy
    stop: kubelet
