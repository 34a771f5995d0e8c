# For Spark on Kubernetes. From the project's root: docker build -f deploy/Dockerfile -t upturn .
FROM apache/spark:4.2.0 AS spark

# Spark's own image may carry a Python that is too old, so only Spark is taken from it.
FROM python:3.12-slim-bookworm
RUN apt-get update \
 && apt-get install -y --no-install-recommends openjdk-17-jre-headless procps tini libnss-wrapper \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --uid 185 --create-home spark
COPY --from=spark --chown=spark /opt/spark /opt/spark
COPY --from=spark /opt/entrypoint.sh /opt/decom.sh /opt/

WORKDIR /opt/upturn
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY lib lib
RUN pip install --no-cache-dir --constraint constraints.txt .
COPY jobs jobs
COPY conf conf
COPY deploy/spark deploy/spark

ENV SPARK_HOME=/opt/spark PYSPARK_PYTHON=python3 NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER spark
WORKDIR /opt/spark/work-dir
ENTRYPOINT ["/opt/entrypoint.sh"]
