local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local guard = require("spec.support.guard")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

describe("the git guard", function()
  local project
  before_each(function()
    project = world.project
  end)

  describe("grants nothing for", function()
    local victim
    before_each(function()
      victim = git.init(world.outside .. "/victim")
      git.worktree(victim, world.outside .. "/linked")
    end)

    for name, script in pairs({
      ["a .git file that names another repository"] = 'echo "gitdir: $1/.git" >.git',
      ["a .git file that names another worktree"] = 'echo "gitdir: $1/.git/worktrees/linked" >.git',
      ["a .git link"] = 'ln -s "$1/.git" .git',
      ["a commondir"] = 'git init -q && echo "$1/.git" >.git/commondir',
      ["a git directory that vouches for itself"] = [[
        mkdir -p worktrees/own && echo "gitdir: worktrees/own" >.git &&
        echo "$PWD/.git" >worktrees/own/gitdir && echo "$1/.git" >worktrees/own/commondir]],
    }) do
      it(name, function()
        process.output(process.sh(script, victim)) -- outside, or the check after the run would take it away
        assert.is_false(guard.writable(victim .. "/.git/description"))
        expect.contains(table.concat(sandbox.status().warnings), "does not name this worktree as its own")
        confined.writable("urn:flemma:cwd", "urn:flemma:git")
        assert.is_false(guard.writable(victim .. "/.git/description"))
      end)
    end
  end)

  describe("is not disarmed for the next launch by", function()
    local function assert_holds(disarm, rearm, path, cwd)
      local before = fs.read(path)
      confined.output(disarm)
      local argv = confined.wrap(process.sh("echo started; " .. rearm .. '; echo "# planted" >>"$1"', path))
      local result = process.run(argv, { cwd = cwd })
      assert.equal("started\n", result.stdout, result.stderr)
      process.run(process.sh(rearm))
      assert.equal(before, fs.read(path))
    end

    for _, directory in ipairs({ ".git", ".git/modules", ".git/modules/lib", ".git/modules/lib/one" }) do
      it("a chmod of " .. directory, function()
        git.submodule(git.init(project), "lib/one")
        for _, mode in ipairs({ "000", "400", "100" }) do
          assert_holds(
            ("chmod %s %s"):format(mode, directory),
            "chmod 755 " .. directory,
            project .. "/.git/modules/lib/one/config"
          )
        end
      end)
    end

    it("a chmod of the workspace", function()
      git.init(project)
      for _, path in ipairs({ project .. "/.git/config", fs.write(project .. "/.envrc") }) do
        assert_holds("chmod 100 " .. project, "chmod 755 " .. project, path, world.outside)
      end
      confined.output("chmod 0 " .. project) -- which would also hide the project's policy file
      local argv, problem = require("flemma.sandbox").wrap_command({ "true" })
      fs.chmod(project, "755")
      assert.is_nil(argv)
      assert.matches("cannot be entered", problem)
    end)

    it("a chmod of another writable repository, or of an embedded submodule", function()
      local other = git.init(world.outside)
      git.init(other .. "/kept")
      git.run(other, "submodule", "-q", "add", "./kept", "kept")
      confined.writable(other)
      for _, directory in ipairs({ other, other .. "/kept" }) do
        assert_holds("chmod 0 " .. directory, "chmod 755 " .. directory, directory .. "/.git/config")
      end
    end)

    it("a planted commondir", function()
      git.init(project)
      assert_holds("git init -q --bare decoy && echo ../decoy >.git/commondir", "true", project .. "/.git/config")
    end)

    it("a missing HEAD", function()
      git.init(project)
      assert_holds("mv .git/HEAD .git/aside", "mv .git/aside .git/HEAD", project .. "/.git/config")
    end)

    it("a config file above a submodule's git directory", function()
      git.submodule(git.init(project), "lib/one")
      assert_holds("touch .git/modules/lib/config", "true", project .. "/.git/modules/lib/one/config")
    end)

    it("a new repository in front of the real one", function()
      local real = git.init(world.tmp .. "/real")
      vim.api.nvim_set_current_dir(fs.mkdir(real .. "/sub"))
      assert_holds("git init -q", "true", real .. "/.git/config")
    end)

    it("another run that ends meanwhile", function()
      git.init(project)
      local long =
        process.start(confined.wrap(process.sh("echo started; until [ -e go ]; do sleep 0.02; done; rm .git/config")))
      world.eventually(function()
        return long.stdout() ~= ""
      end)
      assert.equal(0, guard.run("touch go").code)
      expect.contains(long.wait().stderr, "esource busy")
    end)
  end)
end)
