-- A bound on one call's work, since Redis serves nobody else meanwhile: 1,000 jobs, 200 groups or 4 MiB.
local Budget = {}
Budget.__index = Budget

function Budget.new() return setmetatable({ left = 1000 }, Budget) end

function Budget:spend_on(entry) self.left = self.left - math.max(1, #entry / 4096) end

function Budget:spend_on_group() self.left = self.left - 5 end

function Budget:spent() return self.left <= 0 end

return Budget
