resources:
  - ../../base
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - LOG_LEVEL=debug
