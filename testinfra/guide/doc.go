// Package guide tests the backend that docs/plugins.md builds, as a reader would use it.
package guide
