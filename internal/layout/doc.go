// Package layout holds only a test: the rules for which package may import which.
package layout
