# Stands in for python:slim. The tests have no network, so pip installs from /wheels.
FROM localhost/debian
RUN cp -a --remove-destination /from/python/bin /from/python/lib /usr/local/ \
    && cp -r /from/wheels /wheels
# Podman gives a read-only container these folders to write in, and Docker does not.
RUN chmod 755 /tmp /var/tmp
ENV PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
