module goexacting

go 1.25
