# 4.14.0 is the last image that needs no account. For a newer one, set
# LOCALSTACK_TAG and LOCALSTACK_AUTH_TOKEN.
name: mayfly
services:
  localstack:
    image: localstack/localstack:${LOCALSTACK_TAG:-4.14.0}
    ports:
      - 127.0.0.1:4566:4566
    environment:
      - LOCALSTACK_AUTH_TOKEN
      - DISABLE_EVENTS=1
    volumes:
      # LocalStack runs each Lambda environment as a container beside its own.
      - /var/run/docker.sock:/var/run/docker.sock
