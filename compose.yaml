# Needs a dbxwatch.yaml beside it that user 65532 can read, with its secrets as ${NAME} references to .env.
services:
  dbxwatch:
    build: .
    image: dbxwatch
    restart: unless-stopped
    env_file: [{path: .env, required: false}]
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - {type: bind, source: ./dbxwatch.yaml, target: /etc/dbxwatch/dbxwatch.yaml, read_only: true, bind: {create_host_path: false}}
      - data:/data
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
