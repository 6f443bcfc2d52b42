# From the repository's root: docker build --file deploy/Dockerfile --tag troth:0.1.0 .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml requirements.lock README.md ./
COPY contracts contracts
COPY libs libs
COPY services services
RUN uv venv /opt/troth \
 && uv pip install --python /opt/troth/bin/python --no-cache --compile-bytecode \
      --constraints requirements.lock .

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp troth \
 && install -d -o troth -g troth /var/lib/troth/blobs /var/lib/troth/nats
COPY --from=build /opt/troth /opt/troth
# Kernels are compiled for the processor that runs them, so at start and not here.
ENV PATH=/opt/troth/bin:$PATH NUMBA_CACHE_DIR=/tmp/numba
USER 10001:10001
EXPOSE 8470 9464
ENTRYPOINT ["troth"]
CMD ["--help"]
