package schema

// Format is the version of everything that this release sends and stores. It rises at most once for each release.
const Format = 2
