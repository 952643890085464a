# `docker compose up --build` serves JupyterLab, with formgrader: see docs/install.md.
services:
  course:
    build:
      context: .
      dockerfile: .devcontainer/Dockerfile
    init: true
    environment:
      - TZ
    ports:
      - 127.0.0.1:8888:8888
    volumes:
      - ${NNCOURSE_FOLDER:-.}:/course:z
    security_opt:
      - no-new-privileges
