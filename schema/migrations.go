package schema

import "embed"

// Migrations holds the store's numbered SQL migrations, in goose's format, under migrations/.
//
//go:embed migrations/*.sql
var Migrations embed.FS
