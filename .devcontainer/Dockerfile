ARG BASE=python:3.15-slim
FROM $BASE

RUN apt-get update \
    && apt-get install --yes --no-install-recommends git libseccomp2 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --shell /bin/bash instructor

# Installed, not linked: Landlock cannot grant access to a folder shared from macOS or Windows.
COPY . /tmp/nncourse
RUN cd /tmp/nncourse \
    && python -m pip install --no-cache-dir --constraint constraints.txt . \
    && python -m pip uninstall --yes rfc3987-syntax \
    && install .devcontainer/as-owner /usr/local/bin/ \
    && rm -rf /tmp/nncourse

ENV SHELL=/bin/bash NNCOURSE_CONTAINER=1
WORKDIR /course
ENTRYPOINT ["as-owner"]
# The address is the container's own. compose.yaml publishes it to this computer only.
CMD ["jupyter", "lab", "--ip=0.0.0.0", "--no-browser", "--allow-root"]
