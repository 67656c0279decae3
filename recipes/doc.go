// Package recipes has no API. Each directory below it is a small, complete program
// that shows one use of lockdir, and the tests here build and run them. They are
// indexed in docs/recipes.md.
package recipes
