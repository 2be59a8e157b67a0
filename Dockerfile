FROM python:3.13-slim AS build
WORKDIR /src
RUN python -m venv /opt/cashout
# Dependencies get a layer of their own, so that a change to the code rebuilds quickly.
COPY requirements/runtime.txt .
RUN /opt/cashout/bin/pip install --no-cache-dir --no-deps --require-hashes -r runtime.txt
COPY . .
RUN /opt/cashout/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13-slim
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin cashout
COPY --from=build /opt/cashout /opt/cashout
ENV PATH=/opt/cashout/bin:$PATH PYTHONUNBUFFERED=1
# By number, so that Kubernetes can verify runAsNonRoot.
USER 10001
ENTRYPOINT ["cashout"]
CMD ["--help"]
