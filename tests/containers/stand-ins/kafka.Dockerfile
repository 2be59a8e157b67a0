# Stands in for apache/kafka, with its user, folders and volumes.
FROM localhost/debian
WORKDIR /opt/kafka
RUN cp -a /from/java /opt/java \
    && mkdir -p bin config libs /etc/kafka/secrets /var/lib/kafka/data /mnt/shared/config \
    && cp /from/broker/*.jar libs && cp /from/tools/*.jar libs \
    && printf '#!/bin/sh\nexec java org.apache.kafka.tools.TopicCommand "$@"\n' > bin/kafka-topics.sh \
    && chmod +x bin/kafka-topics.sh \
    && useradd --uid 1000 appuser \
    && chown -R appuser /opt/kafka /etc/kafka /var/lib/kafka /mnt/shared/config
COPY kafka.sh /etc/kafka/docker/run
WORKDIR /
ENV PATH=/opt/java/lib/jvm/bin:/usr/bin CLASSPATH=/opt/kafka/libs/*
USER appuser
VOLUME /etc/kafka/secrets /var/lib/kafka/data /mnt/shared/config
EXPOSE 9092
CMD ["bash", "/etc/kafka/docker/run"]
