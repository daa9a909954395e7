package api

// Unconfirmed refuses a Reload that would delete records. Its message says how many, up to the first semicolon.
const Unconfirmed Code = "unconfirmed"

// ConfirmedReload is Reload by someone who has agreed to that.
const ConfirmedReload Call[None, []string] = "confirmed_reload"
