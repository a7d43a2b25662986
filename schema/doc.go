// Package schema is the vocabulary that every other package shares: span
// attributes, evidence, offset ranges, findings and the SQL migrations.
package schema
