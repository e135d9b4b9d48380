-- Settings for one project.
-- Copy this into ~/.config/flemma-sandbox/conf.d/. The files there are read after config.lua, in name order.

-- project_dir is the workspace, with its links resolved. Returning nothing changes nothing.
if not project_dir:match("/genomics$") then
  return
end

return {
  policy = {
    network = false,

    -- A relative entry starts at the workspace. This one is a hole in it that can only be read.
    ro_paths = { ["$append"] = "data/raw" },

    -- Values expand like path entries.
    env = { set = { PATH = "urn:flemma:cwd/bin:$PATH", REFERENCE = "/srv/genomes/hg38" } },

    devices = { ["$append"] = "/dev/nvidia*" },
  },
}
