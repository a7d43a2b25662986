// Package deploy tests docker-compose.yml and the Dockerfile without Docker. It is a
// module of its own, so that their parsers are no dependency of commitaudit's.
package deploy
