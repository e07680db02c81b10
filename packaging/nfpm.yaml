# Read by scripts/release, which sets VERSION, ARCH and STAGE.
name: dbxwatch
version: ${VERSION}
arch: ${ARCH}
section: admin
maintainer: dbxwatch maintainers <dbxwatch@example.com>
license: Apache-2.0
description: Watches Databricks jobs and pipelines, and tells Slack and email what broke
contents:
  - {src: "${STAGE}/dbxwatch", dst: /usr/bin/dbxwatch, expand: true, file_info: {mode: 0755}}
  - {src: config/dbxwatch.service, dst: /usr/lib/systemd/system/dbxwatch.service}
  # The folder keeps others out, so a secret file put there is safe whatever its own mode.
  - {dst: /etc/dbxwatch, type: dir, file_info: {mode: 0750, group: dbxwatch}}
  - {src: packaging/dbxwatch.yaml, dst: /etc/dbxwatch/dbxwatch.yaml, type: config|noreplace, file_info: {mode: 0640, group: dbxwatch}}
  - {dst: /var/lib/dbxwatch, type: dir, file_info: {mode: 0700, owner: dbxwatch, group: dbxwatch}}
  - {src: "${STAGE}/completions/dbxwatch.bash", dst: /usr/share/bash-completion/completions/dbxwatch, expand: true}
  - {src: "${STAGE}/completions/dbxwatch.fish", dst: /usr/share/fish/vendor_completions.d/dbxwatch.fish, expand: true}
  - {src: "${STAGE}/completions/dbxwatch.zsh", dst: /usr/share/zsh/vendor-completions/_dbxwatch, expand: true, packager: deb}
  - {src: "${STAGE}/completions/dbxwatch.zsh", dst: /usr/share/zsh/site-functions/_dbxwatch, expand: true, packager: rpm}
  - {src: LICENSE, dst: /usr/share/doc/dbxwatch/copyright}
  - {src: README.md, dst: /usr/share/doc/dbxwatch/README.md}
  - {src: docs, dst: /usr/share/doc/dbxwatch/docs, type: tree}
  - {src: config, dst: /usr/share/doc/dbxwatch/config, type: tree}
scripts:
  preinstall: packaging/preinstall
  postinstall: packaging/postinstall
  preremove: packaging/preremove
overrides:
  deb: {depends: [ca-certificates, passwd]}
  rpm: {depends: [ca-certificates, shadow-utils]}
