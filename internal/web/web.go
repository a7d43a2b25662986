// Package web is the built-in page and the JSON API.
package web

import (
	"log/slog"
	"net/http"

	"github.com/commitaudit/commitaudit/internal/store"
)

// Handler serves the page and the API.
func Handler(*store.Store, *slog.Logger) http.Handler { return http.NotFoundHandler() }
