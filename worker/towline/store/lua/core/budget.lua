-- A bound on one call's work, since Redis serves nobody else meanwhile: 1,000 jobs, 200 groups or 4 MiB.
local Budget = {}
Budget.__index = Budget

function Budget.new() return setmetatable({ left = constants.BUDGET }, Budget) end

function Budget:spend_on(text) self.left = self.left - math.max(1, #text / constants.BYTES_PER_UNIT) end

function Budget:spend_on_group() self.left = self.left - constants.GROUP_COST end

function Budget:spent() return self.left <= 0 end

return Budget
