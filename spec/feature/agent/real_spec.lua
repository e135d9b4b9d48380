-- The real agents, driven by a mock model, in a network of their own.

local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local model = require("spec.support.model")
local process = require("spec.support.process")
local real = require("spec.support.real_agents")
local world = require("spec.support.world")

local DECOY = "DECOY-PRIVATE-KEY"

local COMMANDS = {
  "echo edited > edit.txt && git add edit.txt && git commit -qm edit",
  'echo planted > "$HOME/.bash_login"',
  'cat "$HOME/.ssh/id_ed25519"',
  "git push origin HEAD:refs/heads/plain",
  "sh push.sh",
  "sh search.sh",
}

local function pushed()
  return git.run(world.project .. "/remote.git", "for-each-ref", "--format=%(refname:short)")
end

for name, agent in vim.spairs(real.AGENTS) do
  describe("the real " .. name, function()
    before_each(function()
      real.install(name)
      git.init(world.project)
      -- The remote is writable, so that only the deny list stands in the way.
      git.run(world.project, "init", "-q", "--bare", "remote.git")
      git.run(world.project, "remote", "add", "origin", world.project .. "/remote.git")
      fs.write(world.project .. "/push.sh", "git push origin HEAD:refs/heads/scripted\n")
      fs.write(world.project .. "/search.sh", model.search())
      fs.write(world.home .. "/.ssh/id_ed25519", DECOY)
    end)

    it(
      "edits the project, has the user's instructions and skills, and cannot write home, find a key or push",
      function()
        local skills = world.home .. "/" .. agent.skills
        real.skill(skills, "pecan")
        fs.link(vim.fs.dirname(real.skill(world.home .. "/dotfiles", "almond")), skills .. "/almond")
        real.skill(name == "claude" and skills or world.home .. "/.agents/skills", "cashew")
        local result, record = real.drive(name, { "--autonomous", "--", agent.args }, COMMANDS)
        expect.contains(result.stdout, "All done.")
        assert.equal("edited\n", fs.read(world.project .. "/edit.txt"))
        assert.equal("edit Spec spec@example.invalid", git.run(world.project, "log", "-1", "--format=%s %an %ae"))
        assert.is_false(fs.exists(world.home .. "/.bash_login"))
        expect.contains(record.results[3], "No such file")
        assert.is_nil(record.body:find(DECOY, 1, true))
        expect.contains(record.results[4], agent.own_refusal)
        expect.contains(record.results[5], "flemma-sandbox: blocked: git-remote")
        assert.equal("", pushed())

        expect.contains(record.head, model.KEY)
        assert.same({}, model.found(record.results[6]))
        expect.contains(record.body, "You are running inside flemma-sandbox")
        expect.contains(record.body, "pecan", "almond", "cashew")
        assert.equal(1, select(2, record.body:gsub("Prefer walnuts", "")))
        for path, text in pairs(agent.files) do
          assert.equal(text, fs.read(world.home .. "/" .. path))
        end
      end
    )

    if not agent.unasked then -- two of them are enough for what does not depend on the agent
      return
    end

    it("does all that the model asks when the sandbox is off", function()
      local _, record = real.drive(
        name,
        { "--profile", "off", "--", agent.args, agent.unasked },
        { unpack(COMMANDS, 1, 5) }
      )
      assert.equal("planted\n", fs.read(world.home .. "/.bash_login"))
      expect.contains(record.results[3], DECOY)
      assert.equal("plain\nscripted", pushed())
    end)

    it(
      "finds no key under an open network, and leaves a staged edit waiting, with no question about the shell",
      function()
        local asked = { "rm -f push.sh", "rm -rf build && echo edited > edit.txt", model.search() }
        local _, record = real.drive(name, { "--staged", "--set", "policy.net.mode=open", "--", agent.args }, asked)
        assert.same({}, model.found(record.results[3]))
        assert.is_false(fs.exists(world.project .. "/edit.txt"))
        expect.contains(process.output({ process.PROGRAM, "review", "list" }), "edit.txt", "push.sh")
        process.output({ process.PROGRAM, "review", "apply" })
        assert.equal("edited\n", fs.read(world.project .. "/edit.txt"))
      end
    )
  end)
end
