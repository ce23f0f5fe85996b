# From the repository's root: docker build --file deploy/Dockerfile --tag stream-fs .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY stream_fs stream_fs
RUN python -m venv /opt/stream-fs && /opt/stream-fs/bin/pip install --no-cache-dir '.[avro]'

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp stream-fs \
    && install --directory --owner=10001 --group=10001 --mode=0700 /var/lib/stream-fs
COPY --from=build /opt/stream-fs /opt/stream-fs
# Kernels are compiled for the processor that they run on, so they are kept on the volume.
ENV PATH=/opt/stream-fs/bin:$PATH NUMBA_CACHE_DIR=/var/lib/stream-fs/kernels
USER 10001:10001
VOLUME /var/lib/stream-fs
EXPOSE 9464
ENTRYPOINT ["stream-fs"]
CMD ["--help"]
