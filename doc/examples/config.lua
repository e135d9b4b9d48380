-- Your own settings, for the editor and the program alike.
-- Copy this to ~/.config/flemma-sandbox/config.lua. It returns what setup() takes under `sandbox`.

return {
  -- Writes go to the workspace only. Credentials are hidden, secret variables removed, and /tmp is private.
  profile = "workspace-write-network",

  policy = {
    -- A plain list would replace the profile's. This adds to it.
    rw_paths = { ["$append"] = "~/scratch" },

    -- Lists that protect always accumulate, so the profile's entries stay. "!" makes an exception.
    hidden_paths = { ".env*", "!.env.example", "~/Documents/private" },

    env = {
      block = { "acme_*/i" }, -- the suffix /i ignores case
      allow = { "SENTRY_DSN" }, -- kept although the profile blocks *_DSN
      set = { PAGER = "cat" },
    },

    limits = { memory = "8g", processes = 2048 },
  },
}
