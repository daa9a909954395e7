# Read by packaging/dist, which sets the variables. Nothing here bears one of
# Slurm's names, so the packages can be installed beside Slurm's.
name: skerry
arch: ${GOARCH}
version: ${VERSION}
version_schema: none
section: admin
maintainer: skerry
description: |-
  workload manager for small clusters, with Slurm's commands
  One binary is the daemon and all commands. Start it with "skerry install".
umask: 0o022
contents:
  - {src: "${STAGE}/skerry", dst: /usr/bin/skerry, expand: true, file_info: {mode: 0755}}
  - {src: "${STAGE}/share/man/man1/*", dst: /usr/share/man/man1/, expand: true}
  - {src: "${STAGE}/share/bash-completion/completions/*", dst: /usr/share/bash-completion/completions/, expand: true}
  - {src: "${STAGE}/share/fish/vendor_completions.d/*", dst: /usr/share/fish/vendor_completions.d/, expand: true}
  - {src: "${STAGE}/share/zsh/site-functions/*", dst: /usr/share/zsh/vendor-completions/, expand: true, packager: deb}
  - {src: "${STAGE}/share/zsh/site-functions/*", dst: /usr/share/zsh/site-functions/, expand: true, packager: rpm}
  - {src: "${STAGE}/share/doc/skerry", dst: /usr/share/doc/skerry, expand: true, type: tree}
  - {src: packaging/alerts.yml, dst: /usr/share/skerry/alerts.yml, file_info: {mode: 0644}}
  - {src: packaging/logind.conf, dst: /usr/lib/systemd/logind.conf.d/60-skerry.conf, file_info: {mode: 0644}}
scripts:
  postinstall: packaging/postinstall
  preremove: packaging/preremove
  postremove: packaging/postremove
