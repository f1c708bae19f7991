FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN python -m venv /opt/rehit && /opt/rehit/bin/pip install --no-cache-dir -c constraints.txt '.[redis]'

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home rehit && install -d -o rehit -g rehit -m 700 /data
COPY --from=build /opt/rehit /opt/rehit
ENV PATH=/opt/rehit/bin:$PATH REHIT_HOST=0.0.0.0 REHIT_PORT=8787 REHIT_DATA_DIR=/data
USER 10001
VOLUME /data
EXPOSE 8787

# The health page needs the admin token when rehit is bound beyond loopback, so this asks only whether the port is open.
# That holds with TLS too, and rehit closes its port as soon as it begins to drain.
HEALTHCHECK --interval=10s --timeout=3s --start-period=10s \
    CMD ["python", "-c", "import os, socket; socket.create_connection(('127.0.0.1', os.environ['REHIT_PORT']), 2)"]

ENTRYPOINT ["rehit"]
CMD ["serve"]
