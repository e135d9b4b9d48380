local day = require("spec.support.day")
local fs = require("spec.support.fs")
local world = require("spec.support.world")

local function repository()
  day.project({ README = "first\n", ["lib/a.txt"] = "a\n", ["docs/b.txt"] = "b\n" })
  day.sh("git init -q && git add . && git commit -qm first")
end

local EDIT_AND_COMMIT =
  { "echo more >>README && echo new >new.txt && git status --short", "git add -A && git commit -m two" }

local function edit_and_commit_in(cwd)
  return vim.tbl_map(function(script)
    return { script, cwd = cwd }
  end, EDIT_AND_COMMIT)
end

describe("inside as outside, git", function()
  it(
    "starts a repository",
    day.same(function()
      day.project({ README = "first\n" })
    end, { "git init", "git add . && git commit -m first", "git log --format=fuller" })
  )

  it(
    "branches, merges and rewrites",
    day.same(repository, {
      "git switch -c topic && echo topic >>README && git commit -am topic",
      "git switch main && echo main >>README && git diff && git stash",
      "git stash pop && git commit -am main",
      { "git merge topic", status = 1 },
      "git merge --abort && git rebase -X theirs main topic",
      "git mv lib/a.txt lib/c.txt && git commit --amend --no-edit && git tag -a v1 -m one",
      "git branch -m renamed && git config branch.renamed.description text && git blame README",
      "echo junk >junk && git clean -fd && git reset --hard HEAD~ && git fsck",
    })
  )

  describe("works", function()
    it(
      "from a subdirectory",
      day.same(repository, {
        { "git rev-parse --show-toplevel && echo more >>a.txt && git status --short", cwd = "lib" },
        { "git stash && git stash pop && git commit -am two && git show --stat", cwd = "lib" },
      })
    )

    it(
      "in a linked worktree",
      day.same(function()
        repository()
        day.sh("git worktree add -q ../feature")
      end, edit_and_commit_in("../feature"))
    )

    it(
      "in a worktree that it has made",
      day.same(
        function()
          repository()
          day.project({ [".worktrees/.gitignore"] = "*\n" })
        end,
        vim.list_extend(
          { "git worktree add .worktrees/feat" },
          vim.list_extend(edit_and_commit_in(".worktrees/feat"), {
            "git merge feat && git worktree remove .worktrees/feat && git branch -d feat",
          })
        )
      )
    )

    it(
      "in a worktree of a bare repository",
      day.same(function()
        repository()
        day.sh("git clone -q --bare . ../bare.git && git -C ../bare.git worktree add -q ../feature")
      end, edit_and_commit_in("../feature"))
    )

    it(
      "in a submodule",
      day.same(function()
        repository()
        day.sh(
          "git clone -q . ../part && git -c protocol.file.allow=always submodule -q add ../part && git commit -qm part"
        )
      end, vim.list_extend(edit_and_commit_in("part"), { "git status --short && git commit -am bump" }))
    )

    it(
      "with a separate git directory",
      day.same(function()
        repository()
        day.sh('git init -q --separate-git-dir "$HOME/app.git"')
      end, EDIT_AND_COMMIT)
    )

    it(
      "with borrowed objects and a remote on this machine",
      day.same(function()
        repository()
        day.sh("git clone -q --shared . ../copy && git commit -q --allow-empty -m later")
      end, { { "git pull --ff-only && git log --oneline", cwd = "../copy" } })
    )

    it(
      "in a sparse checkout",
      day.same(repository, {
        "git sparse-checkout set lib && ls",
        "git sparse-checkout disable && ls",
      })
    )
  end)

  it(
    "leaves the user's other worktrees alone",
    day.same(function()
      repository()
      day.sh("git worktree add -q --detach ../other && git -C ../other commit -q --allow-empty -m detached")
    end, { "git worktree prune -v && git worktree list", "git prune --expire now && git fsck" })
  )

  describe("obeys", function()
    it(
      "the global ignore and attributes files",
      day.same(function()
        repository()
        day.home({ [".config/git/ignore"] = "*.log\n", [".config/git/attributes"] = "*.dat binary\n" })
      end, { "echo x >run.log && echo y >y.dat && git add -A && git commit -m two && git show --stat" })
    )

    it(
      "a config in XDG's place, with the files that it names",
      day.same(function()
        repository()
        fs.remove(world.home .. "/.gitconfig")
        vim.env.XDG_CONFIG_HOME = world.home .. "/xdg"
        day.home({
          ["xdg/git/config"] = day.IDENTITY
            .. "[core]\nexcludesFile = ~/.gitignore_global\n[commit]\ntemplate = ~/.gitmessage\n"
            .. "[alias]\nst = status -sb\n",
          [".gitignore_global"] = ".notes\n",
          [".gitmessage"] = "Subject from the template\n",
        })
      end, { "touch .notes file && git st", "git add . && GIT_EDITOR='sed -i 1s/$/!/' git commit" })
    )

    it(
      "a linked config, its includes, and an identity for this directory",
      day.same(function()
        repository()
        fs.remove(world.home .. "/.gitconfig")
        fs.link("dotfiles/git/config", world.home .. "/.gitconfig")
        day.home({
          ["dotfiles/git/config"] = day.IDENTITY
            .. '[include]\npath = .gitconfig.local\n[includeIf "gitdir:~/src/"]\npath = ~/dotfiles/git/work\n',
          ["dotfiles/git/work"] = "[user]\nemail = work@example.invalid\n",
          [".gitconfig.local"] = "[diff]\nnoprefix = true\n",
        })
      end, {
        "echo more >>README && git diff",
        "git commit -qam two && git log -1 --format=%ae",
        "git config --global --includes -l",
      })
    )

    it(
      "the user's own hooks",
      day.same(
        function()
          repository()
          day.home({
            [".gitconfig"] = day.IDENTITY .. "[core]\nhooksPath = ~/.githooks\n",
            [".githooks/pre-commit"] = "#!/bin/sh\n! git diff --cached | grep FORBIDDEN\n",
          })
        end,
        { { "echo FORBIDDEN >>README && git commit -am two", status = 1 }, "echo fine >README && git commit -am two" }
      )
    )
  end)

  it(
    "works beside hidden files",
    day.same(function()
      day.project({ ["tracked.key"] = "secret\n" })
      repository()
      day.project({ [".env"] = "TOKEN=secret\n", [".gitignore"] = ".env\n" })
    end, {
      "echo more >>README && git status --short && git diff",
      "git stash && git stash pop && git commit -am two",
      "echo new >new.txt && git add . && git commit -m three && git ls-tree -r HEAD",
    }, { "--set", 'policy.hidden_paths=[".env","tracked.key"]' })
  )
end)
