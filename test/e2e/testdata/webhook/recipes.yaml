recipes:
  - container: proxy
    native: true
