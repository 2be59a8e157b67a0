# Stands in for postgres:18, with its user, locale, folders, volume and stop signal.
FROM localhost/debian
# A conda package works only at the path where it was installed.
ARG PREFIX
RUN mkdir -p "$PREFIX" && cp -a /from/postgres/. "$PREFIX" \
    && localedef --inputfile en_US --charmap UTF-8 en_US.UTF-8 \
    && groupadd --gid 999 postgres && useradd --system --uid 999 --gid 999 postgres \
    && install -d -o postgres -g postgres -m 1777 /var/lib/postgresql
COPY postgres.sh /start
ENV PATH=/usr/sbin:/usr/bin:$PREFIX/bin LANG=en_US.utf8 PGDATA=/var/lib/postgresql/18/docker
VOLUME /var/lib/postgresql
EXPOSE 5432
STOPSIGNAL SIGINT
ENTRYPOINT ["bash", "/start"]
CMD ["postgres"]
