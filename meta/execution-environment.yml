---
dependencies:
  python: requirements-inventory.txt
