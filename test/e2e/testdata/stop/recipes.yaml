recipes:
  - container: recipe
    command: [/sidecar, -signal, "%d"]
  - image: "*/sidecar"
    container: known
    stop: kubelet
  - container: mesh
    network: true
