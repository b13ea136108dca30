module gomix

go 1.18
