package snapshot

import (
	"maps"
	"slices"
	"strings"
)

// An Env is a process's environment.
type Env map[string]string

// NewEnv parses KEY=VALUE entries. Of a repeated key the first counts, as for getenv.
func NewEnv(entries []string) Env {
	env := make(Env, len(entries))
	for _, entry := range entries {
		if key, value, found := strings.Cut(entry, "="); found && !env.Has(key) {
			env[key] = value
		}
	}
	return env
}

// Has reports whether key is set, even to nothing.
func (e Env) Has(key string) bool {
	_, set := e[key]
	return set
}

// IsOn reports whether key is set to one of the ways of saying yes.
func (e Env) IsOn(key string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on", "enable"}, strings.ToLower(strings.TrimSpace(e[key])))
}

// First returns the first of keys that is set, or "".
func (e Env) First(keys ...string) string {
	for _, key := range keys {
		if e.Has(key) {
			return key
		}
	}
	return ""
}

// Changes are edits to an environment. A nil value removes its key.
type Changes map[string]*string

// Set gives key a value.
func (c Changes) Set(key, value string) { c[key] = &value }

// Remove drops those of keys that env has.
func (c Changes) Remove(env Env, keys ...string) {
	for _, key := range keys {
		if env.Has(key) {
			c[key] = nil
		}
	}
}

// With returns a copy of the environment with the changes made.
func (e Env) With(changes Changes) Env {
	env := maps.Clone(e)
	for key, value := range changes {
		if delete(env, key); value != nil {
			env[key] = *value
		}
	}
	return env
}
