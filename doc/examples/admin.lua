-- The admin floor: settings that users can tighten and cannot loosen.
--
--   sudo install -D -o root -m 644 admin.lua /etc/flemma-sandbox/config.lua
--
-- If the file has an error, or anyone but root can write it, every launch is refused.

return {
  -- Without this, users can still switch the whole sandbox off.
  enabled = true,

  policy = {
    -- Users can add to these lists. They cannot remove an entry, or make an exception to one.
    hidden_paths = { "/srv/clinical", "~/.ssh" },
    denied_rw_paths = { "/etc", "/usr", "/srv/shared" },
    env = { block = { "SITE_*" } },

    -- Users can only narrow this list.
    project_parents = { "~", "/srv/projects" },

    -- Switches and limits only tighten. A backend that cannot enforce one is refused.
    private_tmp = true,
    limits = { open_files = 4096 },
  },
}
